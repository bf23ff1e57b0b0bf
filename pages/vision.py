from flowcore.ui.explorer import page

page.show("vision")

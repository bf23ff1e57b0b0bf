from flowcore.ui.explorer import page

page.show("generate")

from flowcore.ui.dataset import page

page.show()

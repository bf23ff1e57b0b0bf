from flowcore.ui.citing import page

page.show()

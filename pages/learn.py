from flowcore.ui.learn import page

page.show()

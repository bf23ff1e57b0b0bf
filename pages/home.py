from flowcore.ui import home

home.show()

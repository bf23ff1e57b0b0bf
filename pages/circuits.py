from flowcore.ui import circuits

circuits.show()

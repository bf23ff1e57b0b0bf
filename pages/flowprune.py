from flowcore.ui import flowprune

flowprune.show()

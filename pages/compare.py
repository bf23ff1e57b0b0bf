from flowcore.ui import compare

compare.show()

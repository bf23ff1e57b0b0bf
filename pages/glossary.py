from flowcore.ui.learn import glossary

glossary.show()

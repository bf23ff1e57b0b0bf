"""Results that leave the program: saved files, tables, slides and the HTML report."""

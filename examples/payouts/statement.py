"""Write a supplier's statement as CSV, from the step's input on standard input."""

import csv
import json
import sys

paid = json.load(sys.stdin)
rows = csv.writer(sys.stdout)
rows.writerow(["Invoice", "Amount", "Transfer"])
rows.writerow([paid["invoice"], paid["amount"], paid["transfer"]])

"""Imports hosts from a spreadsheet that was saved as CSV. A problem's line is its row, and its field its column."""

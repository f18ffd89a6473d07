"""Builds xlsx files for tests."""

import io

import openpyxl


def workbook(*sheets, hidden_rows=()):
    """Return a workbook's bytes. A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for down, row in enumerate(rows, 1):
            for across, value in enumerate(row, 1):
                cell = sheet.cell(down, across)
                if isinstance(value, tuple):
                    cell.value, cell.number_format = value
                else:
                    cell.value = value
        for down in hidden_rows:
            sheet.row_dimensions[down].hidden = True
    book.save(saved := io.BytesIO())
    return saved.getvalue()

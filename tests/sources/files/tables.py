def table(header, rows):
    return "".join(f"{','.join(map(str, row))}\n" for row in [[header], *rows])

"""Reading a table as its view does."""

from nbtools.tables.query import Query


def ranked(table, position, start, stop, *, descending, query=None):
    query = query or Query()
    with table.reading():
        query.update(table, (), "", (position, descending))
        return query.rows(table, start, stop).tolist()

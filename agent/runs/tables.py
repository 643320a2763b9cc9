"""The store's schema. Any change to it needs a new FORMAT, and a migration from the last."""

import peewee

FORMAT = 1


class StoreFormat(peewee.Model):
    version = peewee.IntegerField()

    class Meta:
        table_name = "agentsm_format"


class StoredTurn(peewee.Model):
    id = peewee.AutoField()
    session = peewee.TextField()
    character = peewee.TextField()
    turn = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_turns"
        indexes = ((("session", "character", "id"), False),)


TABLES = [StoreFormat, StoredTurn]

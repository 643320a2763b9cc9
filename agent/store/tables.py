"""The one schema of both databases. To change it, add a migration and a stored test fixture."""

from collections.abc import Callable

import peewee


def current_format() -> int:
    return 1 + len(MIGRATIONS)


class StoreFormat(peewee.Model):
    version = peewee.IntegerField()

    class Meta:
        table_name = "agentsm_format"


class StoredRun(peewee.Model):
    id = peewee.TextField(primary_key=True)
    machine = peewee.TextField()
    started = peewee.DoubleField(index=True)  # seconds since 1970
    status = peewee.TextField()  # an Outcome's, "running", or "queued" until a process goes on
    session = peewee.TextField(null=True, index=True)  # with `character`, whose memory it is in
    character = peewee.TextField(null=True)
    # JSON, all four.
    title = peewee.TextField()
    settings = peewee.TextField()
    outcome = peewee.TextField()
    request = peewee.TextField()
    workflow = peewee.TextField(null=True)  # the name that it is served under, if it is a case

    class Meta:
        table_name = "agentsm_runs"
        indexes = (
            (("status", "started", "id"), False),
            (("workflow", "started", "id"), False),
            (("workflow", "status", "started", "id"), False),
        )


class StoredEvent(peewee.Model):
    id = peewee.BigAutoField()
    run = peewee.TextField(index=True)
    event = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_events"


class StoredReply(peewee.Model):
    """A model's answer, kept until its run is accepted so that it is paid for only once."""

    id = peewee.BigAutoField()
    run = peewee.TextField(index=True)
    request = peewee.TextField()  # a digest
    replies = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_replies"


class StoredResult(peewee.Model):
    """A worker's result, until its batch has it. The key allows a job only one."""

    run = peewee.TextField(primary_key=True)
    outcome = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_results"


class StoredTurn(peewee.Model):
    id = peewee.BigAutoField()
    session = peewee.TextField()
    character = peewee.TextField()
    turn = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_turns"
        indexes = ((("session", "character", "id"), False),)


class StoredCall(peewee.Model):
    """A side effect that has been started, and so is never started again unasked."""

    run = peewee.TextField()
    number = peewee.IntegerField()

    class Meta:
        table_name = "agentsm_calls"
        primary_key = peewee.CompositeKey("run", "number")


class StoredKey(peewee.Model):
    """The key of a side effect, which no other run may then start."""

    key = peewee.TextField(primary_key=True)  # a digest
    run = peewee.TextField()
    number = peewee.IntegerField()  # of the run's first StoredCall with it

    class Meta:
        table_name = "agentsm_keys"


class StoredEntry(peewee.Model):
    """What a person has sent to a run."""

    id = peewee.BigAutoField()
    run = peewee.TextField()
    kind = peewee.TextField()  # "answer", "message", or "late" for an answer that did not count
    name = peewee.TextField(null=True)  # the question's id, or the message's
    entry = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_inbox"
        indexes = ((("run", "kind", "name"), True),)


class StoredDue(peewee.Model):
    """A case that has work to do. The row goes only when that work is done."""

    run = peewee.TextField(primary_key=True)
    workflow = peewee.TextField()
    since = peewee.DoubleField()
    not_before = peewee.DoubleField(default=0)
    wakes = peewee.IntegerField(default=0)  # how often something was sent to it meanwhile
    tries = peewee.IntegerField(default=0)

    class Meta:
        table_name = "agentsm_due"


class StoredText(peewee.Model):
    """A large input."""

    digest = peewee.TextField(primary_key=True)
    text = peewee.TextField()  # JSON

    class Meta:
        table_name = "agentsm_texts"


class StoredTextUse(peewee.Model):
    id = peewee.BigAutoField()
    run = peewee.TextField(index=True)
    digest = peewee.TextField()

    class Meta:
        table_name = "agentsm_text_uses"


ADDED_IN_FORMAT_2 = [StoredCall, StoredText, StoredTextUse]
ADDED_IN_FORMAT_3 = [StoredKey, StoredEntry, StoredDue]
TABLES = [
    StoreFormat,
    StoredRun,
    StoredEvent,
    StoredReply,
    StoredResult,
    StoredTurn,
    *ADDED_IN_FORMAT_2,
    *ADDED_IN_FORMAT_3,
]


def _to_format_2(database: peewee.Database) -> None:
    for table in ADDED_IN_FORMAT_2:
        peewee.SchemaManager(table, database).create_all()


def _to_format_3(database: peewee.Database) -> None:
    database.execute_sql("ALTER TABLE agentsm_runs ADD COLUMN workflow TEXT")
    peewee.SchemaManager(StoredRun, database).create_indexes()
    for table in ADDED_IN_FORMAT_3:
        peewee.SchemaManager(table, database).create_all()


# The first takes format 1 to format 2. Each runs in a transaction; see playhouse.migrate.
MIGRATIONS: list[Callable[[peewee.Database], None]] = [_to_format_2, _to_format_3]

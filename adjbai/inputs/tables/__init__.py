"""Tables as people save them: where the table is, what its cells say, and how to write names into one."""

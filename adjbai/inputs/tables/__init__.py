"""Tables as people save them: where the table is, what its cells say, and how names are written back."""

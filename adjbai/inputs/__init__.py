"""Reading users' tables, and arm sets from them."""

"""The paper's statements as functions, gathered in ``adjbai.paper``."""

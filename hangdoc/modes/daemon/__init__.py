"""`hangdoc watch`: find jobs, give each a monitor of its own, and tell the administrator."""

"""`hangdoc watch`: find jobs, give each a watch of its own, and tell the administrator."""

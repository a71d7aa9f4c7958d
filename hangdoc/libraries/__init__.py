"""What hangdoc knows of libraries, and how it tells their code from the user's."""

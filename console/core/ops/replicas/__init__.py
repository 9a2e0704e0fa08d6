"""Several of each process: who is there, what each is doing, and the page that shows it."""

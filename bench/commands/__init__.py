"""One module for each subcommand. It has `configure(parser)` and `run(args, report)`."""

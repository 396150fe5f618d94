"""The aclnn command. Each module of commands/ is one subcommand."""

"""Where staged values meet builtins, containers and libraries."""

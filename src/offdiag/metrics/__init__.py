"""The formula of every metric, each written once, and the registry that names them."""

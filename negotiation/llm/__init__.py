"""Language models: the one client that reaches them, and the engines that host them."""

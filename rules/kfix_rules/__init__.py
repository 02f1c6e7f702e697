"""The rules, in the order that the engine tries them."""

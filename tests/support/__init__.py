"""What the tests share: made-up nodes, and ways to run hpcvet and read its answers."""

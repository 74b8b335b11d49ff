"""The parts that take keys. They draw `Line`s, so the full screen and mini share them."""

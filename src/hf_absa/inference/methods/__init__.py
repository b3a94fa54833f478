"""The NumPy pre- and post-processing of each method whose heads are exported, in a package named by its model type.

Each package exports its `TextProcessor` subclass as `Processor`.
"""

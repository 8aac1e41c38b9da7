"""How each type that needs more than its attributes is taken apart, rebuilt and checked.

No module here imports the library that it serves until a model holds one of that library's types.
"""

from confide.models.file.adapters import boosters, containers, estimators, sklearn_trees

ADAPTERS = containers.ADAPTERS | estimators.ADAPTERS | sklearn_trees.ADAPTERS | boosters.ADAPTERS

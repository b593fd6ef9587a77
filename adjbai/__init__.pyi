from .core.errors import InfeasibleError as InfeasibleError
from .core.errors import InputError as InputError
from .core.errors import RunError as RunError
from .core.geometry.adjacency import Adjacency as Adjacency
from .core.geometry.adjacency import adjacency as adjacency

"""`python -m unlearn_trl` is `rectify`, in the form that torchrun takes."""

import sys

from .cli import main

sys.exit(main())

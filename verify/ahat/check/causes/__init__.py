"""Why a counterexample fails. Nothing here has a say in a verdict."""

from bayeswork.check.reference.network import make_reference  # noqa: F401

from aiparse_hpc.cli.main import aiparse

aiparse()

# Pass this file with --config. Flags beat WEIR_ environment variables, which beat this file.
# --print-config shows every setting with its effective value.

# The job's own settings: the fields of its config struct.
min_length: 3
# input: books
# output: counts

# How often a batch runs: a duration, or auto for the shortest that the job can sustain.
interval: 1s

# Where positions and state are kept: a folder or an s3:// URL. A job that is started again resumes
# from it. By default it is weir-data/starter, or a temporary one while the job only prints.
# checkpoint: weir-data/starter

# What follows an error or panic in one of your functions: fail, or set-aside to make the row a dead letter.
on_error: fail

# Overrides by the name given with Named.
# operators:
#   lines: {max_rate: 10000}
#   counts: {partitions: 8}

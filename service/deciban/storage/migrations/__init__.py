"""All that reads what earlier releases stored: format 1 is 0.1.0's, and format 2 is 0.2.0's.

A state file's tables are changed when a worker opens it. What is in their rows, in a cluster's
streams and in an export is converted as it is read, so an upgrade rewrites nothing large.
"""

FORMAT = 3
"""Of the state file, the cluster's streams and the export."""

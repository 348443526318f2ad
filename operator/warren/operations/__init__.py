"""What Warren does with a cluster and its brokers, for any caller: the command line, the operator or a web page.

An operation returns values or reports progress, and never prints or asks. One that needs consent is two: the first
prepares and changes nothing, and the second executes what was prepared.
"""

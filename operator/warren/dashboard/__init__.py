"""The server behind `warren dashboard`. It calls operations and serves what they return.

The pages' sources are in web/, and `make web` builds them into static/.
"""

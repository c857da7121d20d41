"""The web app: Flask pages and routes over the store and the queue."""

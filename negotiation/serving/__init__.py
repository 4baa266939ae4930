"""Ray Serve applications, and the engine behind the embedded model endpoint."""

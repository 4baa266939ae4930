"""What code holds a served agent to, whatever its models write."""

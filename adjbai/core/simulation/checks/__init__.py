"""The checks that a plug-in passes before its errors are believed."""

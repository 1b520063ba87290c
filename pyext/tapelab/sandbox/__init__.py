"""Running code in a process that can change no file and reach no network, within limits."""

"""Every rule about data: from containers of any library to checked rows."""

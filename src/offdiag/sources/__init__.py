"""From arrays, frames and files to checked rows. All checking of data happens here, once."""

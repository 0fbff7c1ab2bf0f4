"""Every compiled loop over rows. The loops count, sort and recode, and hold no formula."""

"""An interpreter of Dalvik code in which a value may be unknown, or one of several."""

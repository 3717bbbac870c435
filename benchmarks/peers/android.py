"""androguard on each APK of a folder: android.py analyse|strings FOLDER."""

import sys
from pathlib import Path

from androguard.core.apk import APK
from androguard.core.dex import DEX
from androguard.misc import AnalyzeAPK
from loguru import logger

logger.remove()
for path in sorted(Path(sys.argv[2]).iterdir()):
    if sys.argv[1] == "analyse":
        AnalyzeAPK(str(path))
        continue
    methods = (m for dex in APK(str(path)).get_all_dex() for m in DEX(dex).get_encoded_methods())
    code = (instruction for method in methods for instruction in method.get_instructions())
    print(len([each.get_string() for each in code if each.get_name().startswith("const-string")]))

// Programs that are packed, or hidden inside other files.

rule upx_packed {
  meta:
    description = "Packed with UPX"
    author = "Luduan"
    severity = "low"
  strings:
    $section = "UPX0"
    $mark = "UPX!"
  condition:
    (uint16(0) == 0x5A4D and $section in (0..1024)) or (uint32(0) == 0x464C457F and $mark in (0..1024))
}

rule commercial_protector {
  meta:
    description = "Has the sections of a protector that resists analysis"
    author = "Luduan"
    severity = "medium"
  strings:
    $section1 = ".vmp0"
    $section2 = ".themida"
    $section3 = ".winlice"
    $section4 = ".enigma1"
    $section5 = ".aspack"
    $section6 = ".MPRESS1"
    $section7 = ".petite"
  condition:
    uint16(0) == 0x5A4D and any of them in (0..2048)
}

rule dotnet_obfuscator {
  meta:
    description = "A .NET assembly that an obfuscator has marked"
    author = "Luduan"
    severity = "low"
  strings:
    $mark1 = "ConfusedByAttribute"
    $mark2 = "ConfuserEx v"
    $mark3 = "Powered by SmartAssembly"
    $mark4 = "BabelObfuscatorAttribute"
    $mark5 = "Eziriz"
  condition:
    uint16(0) == 0x5A4D and any of them
}

rule xored_executable {
  meta:
    description = "Holds a Windows program under a one-byte XOR key"
    author = "Luduan"
    severity = "high"
  strings:
    $stub = "This program cannot be run" xor(1-255)
  condition:
    $stub
}

rule encoded_executable {
  meta:
    description = "Holds a Windows program as base64, as hex or backwards"
    author = "Luduan"
    severity = "high"
  strings:
    $base64 = "This program cannot be run in DOS mode" base64 base64wide
    $hex = "546869732070726f6772616d2063616e6e6f74" ascii wide nocase
    $backwards = "edom SOD ni nur eb tonnac margorp sihT"
  condition:
    any of them
}

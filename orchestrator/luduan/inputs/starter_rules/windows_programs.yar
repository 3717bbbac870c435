// What Windows programs, native or .NET, do to other processes and to their user.

rule process_injection {
  meta:
    description = "Writes code into another process and starts a thread there"
    author = "Luduan"
    severity = "medium"
  strings:
    $allocate1 = "VirtualAllocEx"
    $allocate2 = "NtAllocateVirtualMemory"
    $write1 = "WriteProcessMemory"
    $write2 = "NtWriteVirtualMemory"
    $start1 = "CreateRemoteThread"
    $start2 = "NtCreateThreadEx"
    $start3 = "RtlCreateUserThread"
    // Only the system libraries that export these functions name the ones below as well.
    $provider1 = "WriteProfileSectionA"
    $provider2 = "NtWriteFileGather"
    $provider3 = "BaseFlushAppcompatCache"
  condition:
    uint16(0) == 0x5A4D and any of ($allocate*) and any of ($write*) and any of ($start*)
    and none of ($provider*)
}

rule process_hollowing {
  meta:
    description = "Replaces the image of a suspended process"
    author = "Luduan"
    severity = "high"
  strings:
    $unmap = "UnmapViewOfSection"
    $write = "WriteProcessMemory"
    $context = "SetThreadContext"
    $resume = "ResumeThread"
    $provider1 = "WriteProfileSectionA"
    $provider2 = "BaseFlushAppcompatCache"
  condition:
    uint16(0) == 0x5A4D and $unmap and $write and $context and $resume and none of ($provider*)
}

rule keylogger {
  meta:
    description = "Reads keystrokes system-wide and has labels for writing them to a log"
    author = "Luduan"
    severity = "high"
  strings:
    $read1 = "GetAsyncKeyState"
    $read2 = "SetWindowsHookEx"
    $read3 = "GetKeyboardState"
    $read4 = "RegisterRawInputDevices"
    $read5 = "pynput"
    $label1 = "[ENTER]" ascii wide nocase
    $label2 = "[BACKSPACE]" ascii wide nocase
    $label3 = "[TAB]" ascii wide nocase
    $label4 = "[CAPS" ascii wide nocase
    $label5 = "[SHIFT]" ascii wide nocase
    $label6 = "[CTRL]" ascii wide nocase
    $label7 = "[ESC]" ascii wide nocase
    $label8 = "[DELETE]" ascii wide nocase
    $label9 = "keylog" ascii wide nocase
  condition:
    any of ($read*) and 2 of ($label*)
}

rule keystroke_capture {
  meta:
    description = "A small program that hooks or polls the keyboard and notes the active window"
    author = "Luduan"
    severity = "low"
  strings:
    $poll = "GetAsyncKeyState"
    $hook = "SetWindowsHookEx"
    $window = "GetForegroundWindow"
    $own_window1 = "BeginPaint"
    $own_window2 = "DefWindowProc"
  condition:
    uint16(0) == 0x5A4D and filesize < 1MB and $poll and $hook and $window and none of ($own_window*)
}

rule lsass_dump {
  meta:
    description = "Dumps the memory of the process that holds Windows credentials"
    author = "Luduan"
    severity = "high"
  strings:
    $target = "lsass" ascii wide nocase
    $dump1 = "MiniDumpWriteDump" ascii wide nocase
    $dump2 = "comsvcs.dll" ascii wide nocase
    $dump3 = "procdump" ascii wide nocase
  condition:
    $target and any of ($dump*) and filesize < 20MB
}

rule credential_dumper {
  meta:
    description = "Holds the commands of a tool that extracts Windows credentials"
    author = "Luduan"
    severity = "high"
  strings:
    $command1 = "sekurlsa::" ascii wide nocase
    $command2 = "lsadump::" ascii wide nocase
    $command3 = "kerberos::ptt" ascii wide nocase
    $command4 = "privilege::debug" ascii wide nocase
    $command5 = "save hklm\\sam" ascii wide nocase
    $command6 = "save hklm\\security" ascii wide nocase
    $command7 = "Invoke-Mimikatz" ascii wide nocase
  condition:
    any of them
}

rule browser_credential_theft {
  meta:
    description = "Names the files and tables in which browsers keep passwords and cookies"
    author = "Luduan"
    severity = "high"
  strings:
    $store1 = "\\Login Data" ascii wide
    $store2 = "logins.json" ascii wide
    $store3 = "key4.db" ascii wide
    $store4 = "\\Local State" ascii wide
    $store5 = "cookies.sqlite" ascii wide
    $store6 = "\\Web Data" ascii wide
    $secret1 = "password_value" ascii wide
    $secret2 = "encrypted_key" ascii wide
    $secret3 = "encryptedPassword" ascii wide
    $secret4 = "CryptUnprotectData" ascii wide
    $secret5 = "PK11SDR_Decrypt" ascii wide
  condition:
    filesize < 30MB and any of ($store*) and any of ($secret*)
}

rule wallet_theft {
  meta:
    description = "Names the storage of several cryptocurrency wallets"
    author = "Luduan"
    severity = "high"
  strings:
    $wallet1 = "wallet.dat" ascii wide nocase
    $wallet2 = "\\Electrum\\wallets" ascii wide nocase
    $wallet3 = "exodus.wallet" ascii wide nocase
    $wallet4 = "\\Ethereum\\keystore" ascii wide nocase
    $wallet5 = "nkbihfbeogaeaoehlefnkodbefgpgknn" ascii wide nocase
    $wallet6 = "\\atomic\\Local Storage" ascii wide nocase
    $wallet7 = "com.liberty.jaxx" ascii wide nocase
  condition:
    3 of them
}

rule analysis_evasion {
  meta:
    description = "Looks for several analysts' tools or sandboxes by name"
    author = "Luduan"
    severity = "medium"
  strings:
    $tool1 = "ollydbg" ascii wide nocase
    $tool2 = "x64dbg" ascii wide nocase
    $tool3 = "wireshark.exe" ascii wide nocase
    $tool4 = "procmon.exe" ascii wide nocase
    $tool5 = "SbieDll.dll" ascii wide nocase
    $tool6 = "vboxservice" ascii wide nocase
    $tool7 = "vmtoolsd" ascii wide nocase
    $tool8 = "idaq.exe" ascii wide nocase
    $tool9 = "ProcessHacker" ascii wide nocase
    $tool10 = "fiddler.exe" ascii wide nocase
  condition:
    uint16(0) == 0x5A4D and 4 of them
}

rule download_and_execute {
  meta:
    description = "A small program that saves a URL to a file and starts a program"
    author = "Luduan"
    severity = "medium"
  strings:
    $fetch = "URLDownloadToFile"
    $run1 = "WinExec"
    $run2 = "ShellExecute"
    $run3 = "CreateProcess"
    $url = /https?:\/\/[\w.:-]{4,80}\/[\w.\/-]{1,100}\.(exe|scr|bat|ps1|vbs|hta|dll)/ ascii wide
  condition:
    uint16(0) == 0x5A4D and filesize < 2MB and $fetch and any of ($run*) and $url
}

rule reflective_loader {
  meta:
    description = "Loads itself from memory, as implants do"
    author = "Luduan"
    severity = "high"
  strings:
    $name1 = "ReflectiveLoader"
    $name2 = "beacon.x64.dll"
    $name3 = "metsrv.dll"
    $name4 = "metsrv.x64.dll"
  condition:
    uint16(0) == 0x5A4D and any of them
}

// Command lines, in a script or among the strings of a program.

rule shadow_copy_deletion {
  meta:
    description = "Deletes the backups from which Windows restores files"
    author = "Luduan"
    severity = "high"
  strings:
    $command1 = "vssadmin delete shadows" ascii wide nocase
    $command2 = "vssadmin.exe delete shadows" ascii wide nocase
    $command3 = "delete shadows /all" ascii wide nocase
    $command4 = "shadowcopy delete" ascii wide nocase
    $command5 = "wbadmin delete catalog" ascii wide nocase
    $command6 = "wbadmin delete systemstatebackup" ascii wide nocase
    $command7 = "recoveryenabled no" ascii wide nocase
  condition:
    any of them
}

rule security_tool_tampering {
  meta:
    description = "Turns off Microsoft Defender, the firewall or script scanning"
    author = "Luduan"
    severity = "high"
  strings:
    $command1 = "-DisableRealtimeMonitoring" ascii wide nocase
    $command2 = "Add-MpPreference -Exclusion" ascii wide nocase
    $command3 = "DisableAntiSpyware" ascii wide nocase
    $command4 = "amsiInitFailed" ascii wide nocase
    $command5 = "set allprofiles state off" ascii wide nocase
    $command6 = "stop WinDefend" ascii wide nocase
  condition:
    any of them
}

rule event_log_clearing {
  meta:
    description = "Clears Windows event logs or the file system journal"
    author = "Luduan"
    severity = "medium"
  strings:
    $command1 = "wevtutil cl " ascii wide nocase
    $command2 = "wevtutil.exe cl " ascii wide nocase
    $command3 = "usn deletejournal" ascii wide nocase
  condition:
    any of them
}

rule encoded_powershell {
  meta:
    description = "Runs PowerShell with a command hidden in base64"
    author = "Luduan"
    severity = "high"
  strings:
    $shell1 = "powershell" ascii wide nocase
    $shell2 = "pwsh" ascii wide nocase
    // The pattern of ASCII text that was saved as UTF-16 and then encoded.
    $command = / -[eE][a-zA-Z]{0,13} +["']?([A-Za-z0-9+\/]{2}[AB][A-Za-z0-9+\/]A[A-Za-z0-9+\/]{2}A){2}/ ascii wide
    $flag1 = " -enc " ascii wide nocase
    $flag2 = " -EncodedCommand " ascii wide nocase
    $hidden1 = " -w hidden" ascii wide nocase
    $hidden2 = " -WindowStyle Hidden" ascii wide nocase
  condition:
    any of ($shell*) and ($command or (any of ($flag*) and any of ($hidden*)))
}

rule powershell_download_and_run {
  meta:
    description = "Downloads or decodes text and runs it as PowerShell"
    author = "Luduan"
    severity = "high"
  strings:
    $fetch1 = ".DownloadString(" ascii wide nocase
    $fetch2 = "::FromBase64String(" ascii wide nocase
    $fetch3 = "Invoke-WebRequest" ascii wide nocase
    $fetch4 = "Invoke-RestMethod" ascii wide nocase
    $fetch5 = "(iwr " ascii wide nocase
    $fetch6 = "(irm " ascii wide nocase
    $run1 = "Invoke-Expression" ascii wide nocase
    $run2 = "IEX(" ascii wide nocase
    $run3 = "IEX (" ascii wide nocase
    $pipe1 = "| iex" ascii wide nocase
    $pipe2 = "|iex" ascii wide nocase
  condition:
    any of ($fetch*) and any of ($run*, $pipe*) and filesize < 5MB
}

rule system_tool_download {
  meta:
    description = "Fetches or runs remote code through a tool that ships with Windows"
    author = "Luduan"
    severity = "high"
  strings:
    $command1 = "-urlcache -split" ascii wide nocase
    $command2 = "-urlcache -f" ascii wide nocase
    $command3 = "bitsadmin /transfer" ascii wide nocase
    $command4 = "bitsadmin.exe /transfer" ascii wide nocase
    $command5 = "mshta http" ascii wide nocase
    $command6 = "mshta.exe http" ascii wide nocase
    $command7 = "mshta vbscript:" ascii wide nocase
    $command8 = "/i:http" ascii wide nocase
    $command9 = "rundll32.exe javascript:" ascii wide nocase
  condition:
    any of them
}

rule script_host_dropper {
  meta:
    description = "A Windows script that downloads a file, saves it and runs it"
    author = "Luduan"
    severity = "high"
  strings:
    $fetch1 = ".XMLHTTP" ascii wide nocase
    $fetch2 = ".ServerXMLHTTP" ascii wide nocase
    $fetch3 = "WinHttp.WinHttpRequest" ascii wide nocase
    $save = "ADODB.Stream" ascii wide nocase
    $run1 = "WScript.Shell" ascii wide nocase
    $run2 = "Shell.Application" ascii wide nocase
  condition:
    filesize < 2MB and any of ($fetch*) and $save and any of ($run*)
}

rule windows_persistence {
  meta:
    description = "Sets a program to start by itself, through a command line"
    author = "Luduan"
    severity = "medium"
  strings:
    $key = "\\CurrentVersion\\Run" ascii wide nocase
    $write1 = "reg add " ascii wide nocase
    $write2 = "reg.exe add " ascii wide nocase
    $write3 = "-ItemProperty " ascii wide nocase
    $write4 = ".RegWrite" ascii wide nocase
    $task1 = "schtasks /create" ascii wide nocase
    $task2 = "schtasks.exe /create" ascii wide nocase
    $trigger1 = "/sc onlogon" ascii wide nocase
    $trigger2 = "/sc onstart" ascii wide nocase
    $trigger3 = "/sc minute" ascii wide nocase
    $wmi = "__FilterToConsumerBinding" ascii wide
    $consumer = "CommandLineEventConsumer" ascii wide
  condition:
    ($key and any of ($write*)) or (any of ($task*) and any of ($trigger*))
    or ($wmi and $consumer)
}

rule reverse_shell {
  meta:
    description = "Joins a shell to a network connection"
    author = "Luduan"
    severity = "high"
  strings:
    $line1 = ">& /dev/tcp/" ascii wide
    $line2 = ">&/dev/tcp/" ascii wide
    $line3 = "<>/dev/tcp/" ascii wide
    $line4 = " -e /bin/sh" ascii wide
    $line5 = " -e /bin/bash" ascii wide
    $line6 = " -e cmd.exe" ascii wide
    $line7 = "/bin/sh -i 2>&1" ascii wide
    $line8 = "/bin/sh -i <&3" ascii wide
    $python1 = "os.dup2("
    $python2 = ".connect(("
    $shell1 = "pty.spawn("
    $shell2 = "/bin/sh"
    $shell3 = "/bin/bash"
    $powershell1 = "Net.Sockets.TCPClient(" ascii wide nocase
    $powershell2 = ".GetStream()" ascii wide nocase
    $powershell3 = "iex $" ascii wide nocase
  condition:
    any of ($line*) or all of ($powershell*)
    or (filesize < 20KB and all of ($python*) and any of ($shell*))
}

rule shell_download_and_run {
  meta:
    description = "Downloads a file from a bare address, or into a temporary folder, and runs it"
    author = "Luduan"
    severity = "medium"
  strings:
    $piped = /(curl|wget) [^\n|]{0,60}:\/\/[0-9]{1,3}\.[0-9]{1,3}\.[^\n|]{3,120}\| ?(ba)?sh/
    $fetch1 = "wget http"
    $fetch2 = "curl -O http"
    $fetch3 = "wget -q"
    $fetch4 = "curl -s"
    $fetch5 = "busybox wget"
    $fetch6 = "tftp -g"
    $place1 = "cd /tmp"
    $place2 = "chmod +x /tmp/"
    $place3 = "chmod 777 /tmp/"
    $place4 = "cd /dev/shm"
    $allow1 = "chmod +x"
    $allow2 = "chmod 777"
  condition:
    $piped or (filesize < 2MB and any of ($fetch*) and any of ($place*) and any of ($allow*))
}

rule unix_persistence {
  meta:
    description = "Appends to the files that start programs or admit SSH keys"
    author = "Luduan"
    severity = "medium"
  strings:
    $append1 = ">> /etc/crontab"
    $append2 = ">> /etc/rc.local"
    $append3 = "> /etc/ld.so.preload"
    $append4 = ">> ~/.ssh/authorized_keys"
    $append5 = ">> /root/.ssh/authorized_keys"
    $append6 = ">>/etc/crontab"
    $append7 = ">>/root/.ssh/authorized_keys"
    $cron = "| crontab -"
  condition:
    any of them
}

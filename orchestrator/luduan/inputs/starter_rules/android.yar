// Dalvik code. An app is judged by its DEX files, which are scanned as members.

rule android_sms_interception {
  meta:
    description = "Reads incoming text messages, and hides or forwards them"
    author = "Luduan"
    severity = "high"
  strings:
    $read1 = "createFromPdu"
    $read2 = "getMessageBody"
    $act1 = "abortBroadcast"
    $act2 = "sendTextMessage"
  condition:
    uint32(0) == 0x0A786564 and all of them
}

rule android_data_harvesting {
  meta:
    description = "Reads the store of text messages, with the call log or the contacts, and the SIM's identity"
    author = "Luduan"
    severity = "medium"
  strings:
    $messages = "content://sms"
    $people1 = "Landroid/provider/CallLog$Calls;"
    $people2 = "content://call_log"
    $people3 = "Landroid/provider/ContactsContract"
    $identity1 = "getSubscriberId"
    $identity2 = "getLine1Number"
    $identity3 = "getSimSerialNumber"
    $network1 = "Ljava/net/HttpURLConnection;"
    $network2 = "Lokhttp3/"
    $network3 = "Ljava/net/Socket;"
  condition:
    uint32(0) == 0x0A786564 and filesize < 4MB and $messages
    and any of ($people*) and any of ($identity*) and any of ($network*)
}

rule android_device_locker {
  meta:
    description = "Takes device administration to lock the screen and change its password"
    author = "Luduan"
    severity = "high"
  strings:
    $call1 = "Landroid/app/admin/DevicePolicyManager;"
    $call2 = "lockNow"
    $call3 = "resetPassword"
  condition:
    uint32(0) == 0x0A786564 and all of them
}

rule android_hidden_code {
  meta:
    description = "A small app that decrypts an asset and loads it as code"
    author = "Luduan"
    severity = "medium"
  strings:
    $load1 = "Ldalvik/system/DexClassLoader;"
    $load2 = "Ldalvik/system/InMemoryDexClassLoader;"
    $cipher = "Ljavax/crypto/Cipher;"
    $asset = "getAssets"
  condition:
    uint32(0) == 0x0A786564 and filesize < 500KB and any of ($load*) and $cipher and $asset
}

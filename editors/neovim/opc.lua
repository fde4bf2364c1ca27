vim.filetype.add({ extension = { op = 'op' } })
vim.lsp.config('opc', { cmd = { 'opc', 'lsp' }, filetypes = { 'op' } })
vim.lsp.enable('opc')
